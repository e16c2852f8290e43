# The standard toolsets. This file is embedded in the binary, and a toolset of the same name in a
# toolsets.yaml of your own replaces one here. It sets no `default`, so every tool is offered.
version: 1

toolsets:
  file:
    description: Read, search and edit local files.

  terminal:
    description: Run shell commands, and manage those in the background.

  code_execution:
    description: Run a Python script that calls the other tools.

  web:
    description: Search the web, and read its pages.

  browser:
    description: Use web pages in a real browser.

  search:
    description: Search the web, and nothing else.
    tools: [web_search]

  vision:
    description: Look at images.

  image_gen:
    description: Make and edit images.

  tts:
    description: Turn text into speech.

  todo:
    description: Keep a list of the steps of a task.

  memory:
    description: Keep notes for later conversations.

  delegation:
    description: Hand work to child agents.

  clarify:
    description: Ask the user.

  session_search:
    description: Search and read past conversations.

  cronjob:
    description: Schedule jobs.

  skills:
    description: Read and keep instructions for kinds of task.

  core:
    description: The general-purpose built-in tools.
    includes: [file, terminal, code_execution, web, browser, skills, vision, image_gen, tts, todo, memory, delegation, clarify, session_search, cronjob]

  coding:
    description: What it takes to work on a code base.
    includes: [file, terminal, code_execution, web, browser, skills, vision, todo, memory, delegation, clarify, session_search]

  readonly:
    description: Built-in tools that change nothing.
    tools: [read_file, search_files]

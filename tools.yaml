# Requirements and settings of the built-in tools. This file is embedded in the binary: to change
# something, put only that in a tools.yaml of your own, which is laid over this one.
version: 1

tools:
  search_files:
    timeout: 1m

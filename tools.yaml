# Requirements and settings of the built-in tools. This file is embedded in the binary: to change
# something, put only that in a tools.yaml of your own, which is laid over this one.
version: 1

tools:
  browser_navigate:
    settings: { path: "${BROWSER_PATH:-}", cdp_url: "${BROWSER_CDP_URL:-}" }

  search_files:
    timeout: 1m

  image_generate:
    settings:
      fal: { api_key: "${FAL_KEY:-}", base_url: "${FAL_BASE_URL:-}" }
      openai: { api_key: "${OPENAI_API_KEY:-}", base_url: "${OPENAI_BASE_URL:-}" }

  text_to_speech:
    settings:
      server: { api_key: "${TTS_API_KEY:-}", base_url: "${TTS_BASE_URL:-}" }

  web_search:
    settings:
      searxng: { base_url: "${SEARXNG_URL:-}" }
      brave: { api_key: "${BRAVE_SEARCH_API_KEY:-}", base_url: "${BRAVE_SEARCH_BASE_URL:-}" }
      tavily: &tavily { api_key: "${TAVILY_API_KEY:-}", base_url: "${TAVILY_BASE_URL:-}" }
      exa: &exa { api_key: "${EXA_API_KEY:-}", base_url: "${EXA_BASE_URL:-}" }
      firecrawl: &firecrawl { api_key: "${FIRECRAWL_API_KEY:-}", base_url: "${FIRECRAWL_API_URL:-}" }

  web_extract:
    settings: { tavily: *tavily, exa: *exa, firecrawl: *firecrawl }

toolsets:
  bench:
    includes: [measures, default]
    tools: ["opt*"]
    exclude: [spare]

# A Hermes that keeps a digest of the notes that arrive in a folder. From the repository's root:
#
#   cp -r adapters/hermes/example ~/digest && cd ~/digest
#   export OPENAI_BASE_URL=https://api.openai.com/v1 OPENAI_API_KEY=... MODEL=...
#   HERMES_HOME=$PWD hermes wakeloop run
model:
  provider: custom
  default: ${MODEL}
  base_url: ${OPENAI_BASE_URL}
  api_key: ${OPENAI_API_KEY}

security:
  allow_lazy_installs: false

plugins:
  enabled: [wakeloop]
  entries:
    wakeloop:
      instructions: You keep digest.md up to date with the notes in the folder inbox.
      toolsets: [file]
      govern:
        write_file:
          caps: [{ limit: 10, per: 1d }]
        patch:
          approval: true

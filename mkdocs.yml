site_name: sidx
site_description: Declarative protocol decoders for Stellar and Soroban, compiled to ClickHouse SQL.
use_directory_urls: false

theme:
  name: material
  font: false # The theme's own would come from another host.
  features: [content.code.copy, navigation.footer, navigation.indexes, navigation.sections]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: black }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: black }

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start: index.md
  - Writing a plugin:
      - Tutorial: tutorial.md
      - Language: language.md
      - On EVM chains: evm-plugins.md
      - Testing: testing.md
      - Generated projects and pages: generating.md
  - Running sidx:
      - Which way do I load?: loading.md
      - Sources: sources.md
      - Current state: state.md
      - Snapshots of state: snapshots.md
      - EVM chains: evm.md
      - Moving from cryo-indexer: cryo.md
      - Querying: querying.md
      - Other tools: recipes.md
      - Serving: serving.md
      - Trades, prices and accounts: markets.md
      - Operations: operations.md
      - On a server: server.md
      - Configuration: configuration.md
      - Command line: cli.md
  - Protocols:
      - protocols/index.md
      - protocols/aquarius.md
      - protocols/band.md
      - protocols/blend.md
      - protocols/cctp.md
      - protocols/comet.md
      - protocols/defindex.md
      - protocols/erc20.md
      - protocols/kale.md
      - protocols/phoenix.md
      - protocols/redstone.md
      - protocols/reflector.md
      - protocols/rozo.md
      - protocols/sdex.md
      - protocols/sep41.md
      - protocols/sorocredit.md
      - protocols/soroswap.md
      - protocols/uniswap_v2.md
      - protocols/uniswap_v3.md
  - Inside:
      - Architecture: architecture.md
      - The lake: lake.md
      - The stored format: format.md
      - The scanner: scanner.md
      - Performance: performance.md

# Zensical builds the site from this file.
site_name: sidx
site_description: Typed ClickHouse tables from Stellar and EVM chains, one set for each protocol.
use_directory_urls: false

theme:
  font: false # The theme's own would come from another host.
  features: [content.code.copy, navigation.footer, navigation.indexes, navigation.sections]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }

nav:
  - Start:
      - index.md
      - loading.md
      - glossary.md
      - limits.md
  - Write a plugin:
      - tutorial.md
      - language.md
      - evm-plugins.md
      - testing.md
      - generating.md
  - Analyse:
      - querying.md
      - markets.md
      - state.md
      - lake.md
      - recipes.md
  - Build an app:
      - serving.md
      - streaming.md
  - Operate:
      - operations.md
      - sources.md
      - snapshots.md
      - evm.md
      - server.md
      - cryo.md
  - Reference:
      - cli.md
      - configuration.md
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
      - performance.md
      - architecture.md
      - format.md
      - scanner.md

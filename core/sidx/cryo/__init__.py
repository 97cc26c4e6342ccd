"""`sidx cryo`: the variables, operations, tables and metrics of Gnosis's cryo-indexer, over an `Indexer`."""

"""Networks: the graph, families, importers and cutting."""

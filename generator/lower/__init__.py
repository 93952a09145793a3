"""The lowering that both targets share: `work.prepare` rewrites the graph, and `tile.Tile` turns it into
statements for the loops of a CPU (`program.loop_program`) or for the work items of a device."""

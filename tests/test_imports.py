"""No module imports itself by way of others, not even under TYPE_CHECKING."""

from graphlib import TopologicalSorter

import grimp

TO_BE_REMOVED = {
    ("rejoinder.cluster.oauth", "rejoinder.cluster.security"),
}


def test_there_is_no_import_cycle():
    graph = grimp.build_graph("rejoinder", "rejoinder_agents", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    for importer, imported in TO_BE_REMOVED:
        imports.get(importer, set()).discard(imported)
    TopologicalSorter(imports).prepare()  # its error names the modules of a cycle

"""`rejoinder test`."""

from typing import Annotated

import typer

from rejoinder.cli.options import App, Params, fail, load
from rejoinder.model.problems import InvalidApplication, Problem, counted


def test(
    app: App,
    only: Annotated[str, typer.Option("--only", "-k", metavar="TEXT", help="Only cases with this in their name.")] = "",
    params: Params = None,
) -> None:
    """Run the given/expect cases in APP/tests. Exits with 1 if one fails."""
    from rejoinder.local.case_run import CaseRunner
    from rejoinder.local.cases import case_files, read_cases

    runner, results = CaseRunner(app, params, lambda: load(app, params)), []
    mistakes: list[Problem] = []
    for path in case_files(app):
        try:
            cases = read_cases(path)
        except InvalidApplication as invalid:
            mistakes += invalid.problems
            continue
        for name, declared in ((name, declared) for name, declared in cases.items() if only in name):
            try:
                differences = runner.run(declared)
            except InvalidApplication as invalid:
                mistakes += invalid.problems
                continue
            results.append(not differences)
            print(f"FAIL {name} ({name.place})" if differences else f"ok   {name}", *differences, sep="\n       ")
    if mistakes:
        raise InvalidApplication(list(dict.fromkeys(mistakes)))
    if not results:
        load(app, params)  # a folder that is no application is the likelier cause
        named = f" with `{only}` in its name" if only else ""
        fail(f"there is no test case{named} in {app / 'tests'}")
    print(f"\n{sum(results)} of {counted(len(results), 'case')} passed")
    raise typer.Exit(0 if all(results) else 1)

"""`trivet doctor`."""

import typer

from pipeline.cli import options


def doctor(
    context: typer.Context,
    model: options.Model = None,
    api_base: options.ApiBase = None,
    base_image: options.BaseImage = None,
    output_dir: options.OutputDir = None,
) -> None:
    """Check all that a run needs, and name each fix."""
    from pipeline import settings
    from pipeline.channels.text import printable
    from pipeline.checkup import checkup
    from pipeline.cli.outcome import PASS, expected_errors, status_of, wait_for

    with expected_errors(as_json=False):
        findings = wait_for(checkup(settings.load(context.params)))
    for subject, finding in findings.items():
        mark = "FIX" if isinstance(finding, Exception) else "ok"
        typer.echo(printable(f"{mark:4}{subject:15}{finding}").replace("\n", "\n" + " " * 19))
    raise typer.Exit(max((status_of(each) for each in findings.values() if isinstance(each, Exception)), default=PASS))

"""`robust-boost report`."""

from robustcli.cli.common import OutputFolder, Reference, Test, stderr
from robustcli.report.options import Significance


def report(folder: OutputFolder, test: Test = Significance.PAIRED, reference: Reference = None) -> None:
    """Write the figures of a finished or unfinished run, and one HTML page with them and its tables."""
    from robustcli.records.folder import Folder
    from robustcli.report.write import write_report

    results = Folder(folder).read()
    for warning in results.warnings():
        stderr.print(warning)
    print(*write_report(results, folder, test=test, reference=reference), sep="\n")

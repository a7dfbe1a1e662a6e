from robustcli.report.grid import lay_out
from robustcli.report.options import Format
from robustcli.report.render import Tables
from robustcli.report.tidy import to_tidy_csv


def render(comparison, form=Format.TEXT):
    return Tables([lay_out(comparison)], lambda: to_tidy_csv(comparison), None).render(form)

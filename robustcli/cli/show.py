"""`robust-boost show`."""

from robustcli.cli.own_data import Classes, ModelFile


def show(model_file: ModelFile, classes: Classes = None) -> None:
    """Print a model as rules, with its threat model and threshold."""
    from robustcli.audit.classes import with_classes
    from robustcli.audit.cut_off import cut_off_of, describe_cut_off
    from robustcli.audit.rules import export_rules
    from robustcli.audit.threats import describe_threat
    from robustcli.model.file import load_model

    model = with_classes(load_model(model_file), classes)
    header = [*(describe_threat(model.threat, model) if model.threat else ()), *describe_cut_off(cut_off_of(model))]
    print(*header, *[""] * bool(header), export_rules(model), sep="\n", end="")

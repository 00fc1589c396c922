from willdo.core.settings.section import Section


class TelemetrySettings(Section):
    pass

from willdo.core.settings.section import Section


class ScheduleSettings(Section):
    pass

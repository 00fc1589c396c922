from willdo.core.settings.section import Section


class MemorySettings(Section):
    pass

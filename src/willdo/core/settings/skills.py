from willdo.core.settings.section import Section


class SkillSettings(Section):
    pass

from willdo.core.settings.section import Section


class TelegramSettings(Section):
    pass

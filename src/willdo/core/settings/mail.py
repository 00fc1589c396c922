from willdo.core.settings.section import Section


class MailSettings(Section):
    pass

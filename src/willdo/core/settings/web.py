from willdo.core.settings.section import Section


class WebSettings(Section):
    pass

import json


def run(packages: list[str]) -> list[dict]:
    """
    packages: Names on PyPI
    """
    latest = {package: version_of(package) for package in packages}
    news = []
    for package, version in latest.items():
        known = load(package)
        if known and known != version:
            news.append({"package": package, "was": known, "now": version})
        save(package, version)
    return news


def version_of(package: str) -> str:
    page = call("web.fetch", url=f"https://pypi.org/pypi/{package}/json")
    return json.loads(page["text"])["info"]["version"]

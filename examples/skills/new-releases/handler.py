import json


def run(projects: list[str]) -> list[dict]:
    """
    projects: Each as owner/name
    """
    latest = {project: version_of(project) for project in projects}
    news = []
    for project, version in latest.items():
        known = load(project)
        if known and known != version:
            news.append({"project": project, "was": known, "now": version})
        save(project, version)
    return news


def version_of(project: str) -> str:
    page = call("web.fetch", url=f"https://api.github.com/repos/{project}/releases/latest")
    return json.loads(page["text"])["tag_name"]

import httpx2
from fastapi import FastAPI

from willdo.server.api import page_routes
from willdo.server.errors import answer_errors


async def fetch(folder, path, **headers):
    api = FastAPI()
    api.include_router(page_routes(folder))
    answer_errors(api)
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(api), base_url="http://localhost") as http:
        return await http.get(path, headers=headers)


async def test_without_a_built_page_the_root_says_how_to_get_one(tmp_path):
    response = await fetch(tmp_path, "/")
    assert response.status_code == 200 and "install Node" in response.text


async def test_assets_are_compressed_for_those_who_ask_and_only_assets_are_served(tmp_path):
    (tmp_path / "assets").mkdir()
    (tmp_path / "assets/app.js").write_text("go();" * 1_000)
    (tmp_path / "beside.txt").write_text("not an asset")

    small = await fetch(tmp_path, "/assets/app.js")
    plain = await fetch(tmp_path, "/assets/app.js", **{"accept-encoding": "identity"})
    assert small.text == plain.text == "go();" * 1_000
    assert int(small.headers["content-length"]) < 100 < int(plain.headers["content-length"])
    for path in "/assets/gone.js", "/assets/..%2Fbeside.txt", "/assets/%2E%2E", "/assets/%00":
        assert (await fetch(tmp_path, path)).status_code == 404

"""The report in headless Chromium, with real clicks and keys."""

import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import voxwarp
from playwright.sync_api import expect, sync_playwright

MARKUP = "<img src=x onerror=alert(1)>&"


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    # It is kept off the network, and off the desktop's message buses.
    buses = {f"DBUS_{bus}_BUS_ADDRESS": "disabled:" for bus in ("SESSION", "SYSTEM")}
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"],
            env=buses,
        )


@pytest.fixture
def open_report(browser):
    """Afterwards, fails if the page has thrown an error or asked for another file."""
    page = browser.new_page(viewport={"width": 1400, "height": 1000})
    faults = []
    page.on("pageerror", faults.append)
    page.on("request", lambda one: one.url.endswith("report.html") or faults.append(one.url[:60]))

    def opened(folder):
        page.goto(Path(folder, "report.html").resolve().as_uri())
        page.wait_for_selector("#modes [aria-pressed=true]")
        return page

    yield opened
    page.close()
    assert [fault for fault in faults if not str(fault).startswith(("data:", "blob:"))] == []


@pytest.fixture(scope="module")
def result(files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("result")
    voxwarp.register(**files, out=folder, save="error", set="register.adaptive=false", gpu="")
    return folder


def picture(page, view=0):
    """The colours on one view's canvas, once it is drawn."""
    width, values = page.evaluate(
        """async view => {
          await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
          const canvas = document.querySelectorAll('#views canvas')[view];
          const small = Object.assign(document.createElement('canvas'), {width: 160, height: 160});
          small.getContext('2d').drawImage(canvas, 0, 0, 160, 160);
          return [160, [...small.getContext('2d').getImageData(0, 0, 160, 160).data]];
        }""",
        view,
    )
    return np.reshape(values, (-1, width, 4))[..., :3]


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def coloured(pixels):
    return np.ptp(pixels, axis=-1) > 40


def modes_of(page):
    return page.locator("#modes button").all_inner_texts()


def test_each_mode_has_its_own_picture_and_shows_what_was_gained(open_report, result):
    page = open_report(result)
    modes = ["Fixed", "Moving", "Blend", "Checkerboard", "Edges", "Grid", "Jacobian", "Error"]
    assert modes_of(page) == modes
    pictures = set()
    for number, mode in enumerate(modes, 1):
        click(page, mode)
        clicked = picture(page).tobytes()
        click(page, modes[number % len(modes)])
        page.keyboard.press(str(number))
        assert picture(page).tobytes() == clicked
        pictures.add(clicked)
    assert len(pictures) == len(modes)

    click(page, "Blend")
    page.keyboard.press("c")
    after = np.ptp(picture(page), axis=-1).mean()
    page.keyboard.press("b")
    assert np.ptp(picture(page), axis=-1).mean() > 1.3 * after
    expect(page.locator("#details")).to_contain_text("deformable")
    expect(page.locator("mark")).to_have_count(0)


def test_slices_zoom_and_window_follow_the_mouse_and_the_keys(open_report, result):
    page = open_report(result)
    click(page, "Fixed")
    first = picture(page)
    canvas, caption = page.locator("#views canvas").first, page.locator(".caption").first
    at, count = map(int, caption.inner_text().removeprefix("axial ").split("/"))
    canvas.hover()
    page.mouse.wheel(0, 100)
    expect(caption).to_have_text(f"axial {at + 1}/{count}")
    canvas.focus()
    for _ in range(3):
        page.keyboard.press("ArrowUp")
    expect(caption).to_have_text(f"axial {at - 2}/{count}")
    page.locator("#views canvas").nth(1).click(position={"x": 100, "y": 5})
    expect(caption).not_to_have_text(f"axial {at - 2}/{count}")

    def after_reset(action):
        page.keyboard.press("r")
        assert np.array_equal(picture(page), first)
        canvas.focus()
        canvas.hover()
        action()
        return picture(page)

    def holding(key, action):
        page.keyboard.down(key)
        action()
        page.keyboard.up(key)

    def drag_up():
        box = canvas.bounding_box()
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 10, steps=4)
        page.mouse.up()

    tissue = (first > 20).mean()
    assert (after_reset(lambda: page.keyboard.press("+")) > 20).mean() > 1.2 * tissue
    wheeled = after_reset(lambda: holding("Control", lambda: page.mouse.wheel(0, -100)))
    assert (wheeled > 20).mean() > 1.2 * tissue
    assert after_reset(lambda: page.keyboard.press("Shift+ArrowUp")).mean() > first.mean() + 1
    assert after_reset(lambda: holding("Shift", drag_up)).mean() > first.mean() + 5


def test_a_structure_is_shown_alone_on_the_patients_side(open_report, files, command):
    Path("names.csv").write_text(f"id,name\n3,{MARKUP}\n8,left half\n")
    command("voxwarp", "register", **files, names="names.csv", stages="rigid", out="out", gpu="")
    page = open_report("out")
    assert modes_of(page) == ["Fixed", "Moving", "Blend", "Checkerboard", "Edges"]
    click(page, "Fixed")
    both = coloured(picture(page)).sum()
    # The id 3 is on the patient's right, which is shown on the left.
    for name, is_on_the_left in ((MARKUP, True), ("left half", False)):
        page.get_by_text(name).click()
        contour = coloured(picture(page))
        assert 0 < contour.sum() < both
        assert (contour.nonzero()[1].mean() < 80) == is_on_the_left
    assert page.locator(".side").all_inner_texts()[:4] == ["R", "L", "A", "P"]


def test_pairs_are_sorted_and_chosen(open_report, files, command):
    scan = nibabel.load(files["moving"])
    noise = np.random.default_rng(0).random(scan.shape, "f4")
    nibabel.Nifti1Image(noise, scan.affine).to_filename("noise.nii")
    movings = {"case10": files["moving"], "case9": files["fixed"], "case11": "noise.nii"}
    rows = "".join(f"{name},{files['fixed']},{moving}\n" for name, moving in movings.items())
    Path("pairs.csv").write_text("id,fixed,moving\n" + rows)
    flags = {"pairs": "pairs.csv", "stages": "rigid", "out": "out", "gpu": ""}
    command("voxwarp", "register", **flags, statuses=(3,))
    page = open_report("out")
    names, title = page.locator("#pairs tbody td:first-child span"), page.locator("#viewer-title")
    expect(names).to_have_text(["case11", "case10", "case9"])
    expect(page.locator("#details")).to_contain_text("no more alike than by chance")
    click(page, "Pair")
    expect(names).to_have_text(["case9", "case10", "case11"])
    names.first.click()
    expect(title).to_have_text("case9")
    page.keyboard.press("ArrowDown")
    expect(title).to_have_text("case10")
    expect(page.locator("#details mark")).to_have_count(0)


def test_a_section_is_in_colour_and_has_no_sides(open_report):
    y, x = np.indices((90, 121))
    for name, shift in (("f.png", 0), ("m.png", 3)):
        stain = (np.hypot(x - 60 - shift, y - 45) < 38) * (
            2 + np.sin((x - shift) / 3) * np.cos(y / 4)
        )
        colours = (255 - stain[..., None] * [20, 70, 30]).astype("u1")
        sitk.WriteImage(sitk.GetImageFromArray(colours, isVector=True), name)
    voxwarp.register(fixed="f.png", moving="m.png", stages="rigid", out="out", gpu="")
    page = open_report("out")
    expect(page.locator("#views canvas")).to_have_count(1)
    expect(page.locator(".side")).to_have_count(0)
    expect(page.locator("#views")).not_to_contain_text("axial")
    assert coloured(picture(page)).mean() > 0.15

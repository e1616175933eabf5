"""What a user does on the page."""

import re

from playwright.sync_api import expect


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def field(within, label):
    return within.get_by_label(label, exact=True)


def visit(page, title):
    page.get_by_role("navigation", name="Pages").get_by_role("link", name=title).click()


def node(page, name):
    return page.locator(f'.react-flow__node[data-id="{name}"]')


def port(page, name, which):
    return node(page, name).locator(f'[data-port="{which}"]')


def rename(page, label, name):
    field(page, label).fill(name)
    page.keyboard.press("Enter")


def add_node(page, kind, name):
    button(page.get_by_role("toolbar", name="Add a node"), kind).click()
    rename(page, "Node name", name)
    expect(node(page, name)).to_be_visible()


def wire(page, source, target):
    """Drags from `node.port` to `node.inlet`, with the mouse."""
    ends = [node(page, end.split(".")[0]).locator(f'[data-handleid="{end.split(".")[1]}"]') for end in (source, target)]
    wires = page.locator(".react-flow__edge").count()
    for _ in range(6):  # the canvas fits itself to a new node within a few frames
        page.evaluate("new Promise(requestAnimationFrame)")
    ends[0].hover()
    page.mouse.down()
    ends[1].hover()
    ends[1].hover()
    page.mouse.up()
    expect(page.locator(".react-flow__edge")).to_have_count(wires + 1)


def expect_no_errors(page):
    expect(page.locator('[data-checking="false"]')).to_be_attached()
    expect(page.get_by_role("button", name=re.compile(r"^\d+ errors?$"))).to_have_count(0)


def save(page):
    button(page, "Save…").click()
    button(page.get_by_role("dialog"), "Save").click()
    expect(page.get_by_role("status").filter(has_text="Saved")).to_be_visible()

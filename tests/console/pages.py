"""Finds things as a person does: by their role and their words."""

from playwright.sync_api import expect


def card(page, title):
    return page.get_by_role("region", name=title)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def go(page, title):
    page.get_by_role("navigation").get_by_role("link", name=title).click()


def fits_the_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def ready_part(page, name):
    """A part under review, once it will take a class."""
    classes = card(page, name).get_by_role("group", name="True class")
    expect(classes).to_have_attribute("aria-busy", "false")
    return classes

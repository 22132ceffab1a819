"""The main job, by hand, in headless Chromium."""

from playwright.async_api import expect

from backsoon.bot.demo.stage import staged
from tests.support.browser import browse, press

RESULT = "latest reading"


async def ask_and_bring_forward(tab, number):
    await press(tab, "member")
    await press(tab, "# general")
    await expect(tab.locator("main > h2")).to_have_text("# general")
    await press(tab, "Check the error rate in an hour and report back")
    await tab.keyboard.press("Enter")
    await expect(tab.locator("aside")).to_contain_text(f"R{number} · Waiting")
    await press(tab, "Bring the next re-entry forward")


async def test_trust_is_earned_used_and_withdrawn():
    async with staged() as stage, browse(stage.slack.url) as tab:
        main, thread = tab.locator("main"), tab.locator("aside")
        approve = main.get_by_role("button", name="Approve")
        await expect(tab.locator("header")).to_contain_text("scripted")

        async def see_a_card():
            await expect(thread).to_contain_text("Awaiting approval")
            await expect(thread).not_to_contain_text(RESULT)
            await press(tab, "approver")
            await press(tab, "Messages")
            await expect(approve).to_have_count(1)

        for number in (1, 2, 3):
            await ask_and_bring_forward(tab, number)
            await see_a_card()
            await approve.click()
            await expect(approve).to_have_count(0)
            await stage.slack.expect(RESULT, thread=stage.slack.general.history[-1])

        await ask_and_bring_forward(tab, 4)
        await expect(thread).to_contain_text(RESULT)
        assert len(stage.slack.posts(RESULT, to=stage.slack.approver)) == 3

        withdraw = thread.get_by_role("button", name="Withdraw")
        await withdraw.click()
        await expect(thread).to_contain_text("withdrawn", ignore_case=True)
        await ask_and_bring_forward(tab, 5)
        await see_a_card()

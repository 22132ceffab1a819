from backsoon.bot.cli import main

main(prog_name="backsoon")

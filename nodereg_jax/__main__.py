from nodereg_jax.cli.main import run

run()

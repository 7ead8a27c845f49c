"""What graders use. They import it from `durable_labs.judge`."""

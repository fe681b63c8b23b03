# The libraries behind the CPU back end.

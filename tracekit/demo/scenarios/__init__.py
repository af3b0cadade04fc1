"""One small application a module. The libraries are real; only the replies are scripted."""

"""What the black-box tests share: a Host process, a client and a scriptable target."""

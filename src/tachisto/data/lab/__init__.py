"""Trial lists that go out to a lab, and the responses that come back."""

"""The inverse link: from people's behaviour to the circuit settings that would produce it."""

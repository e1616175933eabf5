"""The deployed versions of an application, which live in the topic `<name>.versions`."""

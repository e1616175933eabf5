"""The sections of an application that all notations share: business objects, parameters, sources and sinks."""

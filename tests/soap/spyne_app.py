"""A spyne service with a generated WSDL. Tests replace `handle`."""

from spyne import Application, Fault, Integer, Service, Unicode, rpc
from spyne.protocol.soap import Soap11


class TooLong(Fault):
    __namespace__ = "urn:t"
    __type_name__ = "TooLong"
    limit = Integer


def handle(text):
    return text


class Echo(Service):
    @rpc(Unicode(min_occurs=1), _returns=Unicode, _throws=TooLong)
    def echo(context, text):
        return handle(text)


application = Application([Echo], "urn:t", in_protocol=Soap11(), out_protocol=Soap11())

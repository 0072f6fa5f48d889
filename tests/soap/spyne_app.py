"""A spyne service with a generated WSDL. Tests replace `handle`."""

from spyne import Application, Array, ComplexModel, Decimal, Fault, Integer, Service, Unicode, rpc
from spyne.protocol.soap import Soap11, Soap12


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


class Price(ComplexModel):
    __namespace__ = "urn:prices"
    amount = Decimal


class Tenant(ComplexModel):
    __namespace__ = "urn:t"
    name = Unicode


class Till(Service):
    @rpc(Array(Price), _returns=Price, _in_header=(Tenant,), _out_header=(Tenant,))
    def add(context, prices):
        context.out_header = context.in_header
        return Price(amount=sum(price.amount for price in prices))

    @rpc()
    def ping(context):
        pass


till = Application([Till], "urn:t", in_protocol=Soap12(), out_protocol=Soap12())

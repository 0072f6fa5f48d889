import client.*;
import jakarta.xml.ws.BindingProvider;
import jakarta.xml.ws.soap.SOAPFaultException;
import javax.xml.datatype.DatatypeFactory;

/** Calls both ports of the purchasing service and prints what comes back. */
void main(String[] args) throws Exception {
    Authenticator.setDefault(new Authenticator() {
        @Override
        protected PasswordAuthentication getPasswordAuthentication() {
            return new PasswordAuthentication(args[1], args[2].toCharArray());
        }
    });
    // The classes come from the files; the address comes from the contract as it is served.
    var service = new PurchasingService(URI.create(args[0] + "?wsdl").toURL());
    var dates = DatatypeFactory.newInstance();

    for (var version : List.of("11", "12")) {
        Purchasing port = version.equals("11") ? service.getSoap11() : service.getSoap12();
        var context = ((BindingProvider) port).getRequestContext();
        context.put(BindingProvider.USERNAME_PROPERTY, args[1]);
        context.put(BindingProvider.PASSWORD_PROPERTY, args[2]);

        var order = new Order();
        order.setNumber("java-" + version);
        order.setPlacedAt(dates.newXMLGregorianCalendar("2026-03-01T09:30:00.250+01:00"));
        order.setPriority(Priority.URGENT);
        order.setNote("Gr\u00fc\u00dfe <&>");
        order.setPickupPoint(0);
        for (var price : List.of("12.30", "0.10")) {
            var line = new Line();
            line.setSku("sku-" + price);
            line.setQuantity(BigInteger.valueOf(3));
            line.setPrice(new BigDecimal(price));
            order.getLine().add(line);
        }
        IO.println("total " + port.placeOrder(order, "acme").getTotal());

        order.getLine().getFirst().setPrice(new BigDecimal("9999"));
        try {
            port.placeOrder(order, "acme");
        } catch (OverLimit fault) {
            IO.println("limit " + fault.getFaultInfo());
        }

        order.getLine().clear();
        try {
            port.placeOrder(order, "acme");
        } catch (SOAPFaultException fault) {
            IO.println("fault " + fault.getFault().getFaultCodeAsQName().getLocalPart());
        }
        port.cancelOrder(order.getNumber());
    }
}

package twins;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.xml.bind.annotation.XmlTransient;
import jakarta.xml.bind.annotation.XmlType;
import java.util.UUID;

/** The row, the record and the SOAP type in one. */
@Entity
@XmlType(propOrder = {"name", "population", "capital", "currency"})
public class Country {
    @Id
    @XmlTransient
    public UUID id;
    public String name;
    public int population;
    public String capital;
    public String currency;

    static Country of(String name, int population, String capital, String currency) {
        var country = new Country();
        country.id = UUID.randomUUID();
        country.name = name;
        country.population = population;
        country.capital = capital;
        country.currency = currency;
        return country;
    }
}

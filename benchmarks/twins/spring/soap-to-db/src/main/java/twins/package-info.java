@XmlSchema(namespace = Countries.NAMESPACE, elementFormDefault = XmlNsForm.QUALIFIED)
package twins;

import jakarta.xml.bind.annotation.XmlNsForm;
import jakarta.xml.bind.annotation.XmlSchema;

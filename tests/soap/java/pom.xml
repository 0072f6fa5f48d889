<?xml version="1.0" encoding="UTF-8"?>
<!-- The libraries of the Java client: Jakarta XML Web Services and its generator, wsimport. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>datastreams.tests</groupId>
  <artifactId>soap-client</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>com.sun.xml.ws</groupId>
      <artifactId>jaxws-tools</artifactId>
      <version>4.0.5</version>
    </dependency>
  </dependencies>
</project>

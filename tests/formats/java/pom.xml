<?xml version="1.0" encoding="UTF-8"?>
<!-- Apache's own Avro library, whose bytes the formats must match. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>datastreams.tests</groupId>
  <artifactId>avro-peer</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.avro</groupId>
      <artifactId>avro</artifactId>
      <version>1.12.2</version>
    </dependency>
  </dependencies>
</project>

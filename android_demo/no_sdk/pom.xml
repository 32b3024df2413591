<?xml version="1.0" encoding="UTF-8"?>
<!-- Only fetches what the Makefile beside it builds with. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>org.tfkd</groupId>
  <artifactId>android-tools</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>org.robolectric</groupId>
      <artifactId>robolectric</artifactId>
      <version>4.18.1</version>
      <exclusions>
        <!-- Published only by Google; androidx_test/ stands in for the few classes used. -->
        <exclusion><groupId>androidx.test</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>androidx.test.espresso</groupId><artifactId>*</artifactId></exclusion>
      </exclusions>
    </dependency>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency>
    <dependency><groupId>org.json</groupId><artifactId>json</artifactId><version>20250517</version></dependency>
    <dependency><groupId>org.xerial</groupId><artifactId>sqlite-jdbc</artifactId><version>3.50.3.0</version></dependency>
  </dependencies>

  <build>
    <defaultGoal>dependency:copy-dependencies dependency:copy</defaultGoal>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
        <configuration>
          <outputDirectory>${tools}/test</outputDirectory>
          <artifactItems>
            <!-- Android 9, the oldest that the app runs on: a call to anything newer does not compile. -->
            <artifactItem>
              <groupId>org.robolectric</groupId><artifactId>android-all</artifactId>
              <version>9-robolectric-4913185-2</version>
              <outputDirectory>${tools}</outputDirectory><destFileName>android.jar</destFileName>
            </artifactItem>
            <!-- Android 15, which the tests compile against and run on. -->
            <artifactItem>
              <groupId>org.robolectric</groupId><artifactId>android-all</artifactId>
              <version>15-robolectric-14663667-2</version>
              <outputDirectory>${tools}</outputDirectory><destFileName>android-15.jar</destFileName>
            </artifactItem>
            <artifactItem>
              <groupId>org.robolectric</groupId><artifactId>android-all-instrumented</artifactId>
              <version>15-robolectric-14663667-2-i7</version>
              <outputDirectory>${tools}/robolectric</outputDirectory>
            </artifactItem>
            <artifactItem>
              <groupId>com.jakewharton.android.repackaged</groupId><artifactId>dalvik-dx</artifactId>
              <version>16.0.1</version>
              <outputDirectory>${tools}</outputDirectory><destFileName>dx.jar</destFileName>
            </artifactItem>
            <artifactItem>
              <groupId>org.tensorflow</groupId><artifactId>tensorflow-lite</artifactId>
              <version>2.16.1</version><type>aar</type>
              <outputDirectory>${tools}</outputDirectory><destFileName>runtime.aar</destFileName>
            </artifactItem>
            <artifactItem>
              <groupId>org.tensorflow</groupId><artifactId>tensorflow-lite-api</artifactId>
              <version>2.16.1</version><type>aar</type>
              <outputDirectory>${tools}</outputDirectory><destFileName>runtime-api.aar</destFileName>
            </artifactItem>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Properties;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Apache Kafka's own producer, driven line by line from producers.ts. Arguments: TOPIC [SETTING=VALUE]... */
public class Produce {
  public static void main(String[] args) throws Exception {
    var config = new Properties();
    for (int i = 1; i < args.length; i++) {
      String[] setting = args[i].split("=", 2);
      config.put(setting[0], setting[1]);
    }
    try (var producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer())) {
      if (config.containsKey("transactional.id")) producer.initTransactions();
      var input = new BufferedReader(new InputStreamReader(System.in));
      var sent = new ArrayList<Future<RecordMetadata>>();
      for (String line; (line = input.readLine()) != null; ) {
        String[] fields = line.split(" ", -1);
        switch (fields[0]) {
          case "send" -> {
            sent.add(producer.send(toRecord(args[0], fields)));
            continue;
          }
          case "flush" -> producer.flush();
          case "begin" -> producer.beginTransaction();
          case "commit" -> producer.commitTransaction();
          case "abort" -> producer.abortTransaction();
          default -> throw new IllegalArgumentException(fields[0]);
        }
        var offsets = new ArrayList<Long>();
        for (var delivery : sent) offsets.add(delivery.get().offset());
        sent.clear();
        System.out.println(offsets);
      }
    }
  }

  static ProducerRecord<byte[], byte[]> toRecord(String topic, String[] fields) {
    var record = new ProducerRecord<>(
        topic, Integer.valueOf(fields[1]), Long.valueOf(fields[2]), decode(fields[3]), decode(fields[4]));
    for (int i = 5; i < fields.length; i += 2) {
      record.headers().add(new String(decode(fields[i]), StandardCharsets.UTF_8), decode(fields[i + 1]));
    }
    return record;
  }

  static byte[] decode(String field) {
    return field.equals("-") ? null : Base64.getDecoder().decode(field);
  }
}

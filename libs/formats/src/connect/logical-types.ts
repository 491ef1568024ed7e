/** Kafka Connect's and Debezium's names for dates and times, with Avro's name for the same encoding. */
export const CONNECT_TIMES: ReadonlyMap<unknown, string> = new Map([
  ['org.apache.kafka.connect.data.Date', 'date'],
  ['org.apache.kafka.connect.data.Timestamp', 'timestamp-millis'],
  ['io.debezium.time.Date', 'date'],
  ['io.debezium.time.Timestamp', 'timestamp-millis'],
  ['io.debezium.time.MicroTimestamp', 'timestamp-micros'],
  ['io.debezium.time.NanoTimestamp', 'timestamp-nanos'],
]);

export const CONNECT_DECIMAL = 'org.apache.kafka.connect.data.Decimal';

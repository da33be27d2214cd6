-- Someone whose account is still being made is not compared.
CREATE TEMP VIEW settled_person AS SELECT * FROM person WHERE home IS NOT NULL AND state <> 'lapsed' AND state <> 'provisioning';

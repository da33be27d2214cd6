DELETE FROM device_login;

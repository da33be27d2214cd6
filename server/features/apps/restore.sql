DELETE FROM app_pass;

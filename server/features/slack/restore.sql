DELETE FROM slack_proof;

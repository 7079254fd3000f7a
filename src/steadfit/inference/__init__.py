"""Standard errors, intervals and influence: functions of a Problem and its Solution."""

-- At midnight in Berlin: the three teams that let the most tickets fall overdue that day.
SET 'table.local-time-zone' = 'Europe/Berlin';

CREATE STREAM TopThree AS
SELECT * FROM (
  SELECT DATE(window_start) AS "day", team, COUNT(*) AS overdue,
         ROW_NUMBER() OVER (PARTITION BY window_end ORDER BY COUNT(*) DESC, team) AS place
  FROM TUMBLE(TABLE Overdue, DESCRIPTOR(ROWTIME), INTERVAL '1' DAY)
  GROUP BY team, window_start, window_end)
WHERE place <= 3;

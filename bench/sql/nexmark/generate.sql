-- For DuckDB. Event n comes n milliseconds after the start. Of each 50, one is a new person, three
-- are new auctions and the rest are bids. Half of the bids go to a hot auction, and three quarters
-- come from a hot bidder. Prices end in digits that keep those of one auction apart.
CREATE MACRO pick(n, salt, bound) AS (hash(n * 64 + salt) % greatest(bound, 1)::UBIGINT)::BIGINT;
CREATE MACRO one_of(n, salt, words) AS words[1 + pick(n, salt, len(words))];
CREATE MACRO letters(n, salt, size) AS
  left(repeat(md5((n * 64 + salt)::VARCHAR), 16), size * 4 // 5 + pick(n, salt, size * 2 // 5));
CREATE MACRO time_of(n) AS
  strftime(TIMESTAMP '2025-03-01 08:00:00' + to_milliseconds(n), '%Y-%m-%d %H:%M:%S.%g');
CREATE MACRO price(n, salt) AS round(pow(10, pick(n, salt, 4000) / 1000))::BIGINT * 10000 + n % 10000;
CREATE MACRO recent(n, salt, latest, span) AS latest - pick(n, salt, least(latest + 1, span));
CREATE MACRO person_of(n, salt, latest) AS
  1000 + if(pick(n, 1, 4) > 0, latest // 100 * 100 + salt, recent(n, 2, latest, 1000));

COPY (
  SELECT
    CASE WHEN turn = 0 THEN 0 WHEN turn < 4 THEN 1 ELSE 2 END AS event_type,
    if(turn = 0, {
      id: 1000 + people,
      name: one_of(n, 3, ['North', 'East', 'South', 'West']) || ' ' || letters(n, 4, 8),
      emailAddress: letters(n, 5, 10) || '@example.com',
      creditCard: lpad(pick(n, 6, 10000000000000000)::VARCHAR, 16, '0'),
      city: one_of(n, 7, ['Boise', 'Phoenix', 'Portland', 'Seattle', 'Fresno', 'Casper']),
      state: one_of(n, 8, ['AZ', 'CA', 'ID', 'OR', 'WA', 'WY']),
      dateTime: time_of(n),
      extra: letters(n, 9, 120)
    }, NULL) AS person,
    if(turn BETWEEN 1 AND 3, {
      id: 1000 + auctions,
      itemName: letters(n, 3, 15),
      description: letters(n, 4, 60),
      initialBid: price(n, 5),
      reserve: price(n, 5) + price(n, 6),
      dateTime: time_of(n),
      expires: time_of(n + 1 + pick(n, 7, 3300)),
      seller: person_of(n, 0, people),
      category: 10 + pick(n, 8, 5),
      extra: letters(n, 9, 370)
    }, NULL) AS auction,
    if(turn > 3, {
      auction: 1000 + if(pick(n, 3, 2) > 0, auctions // 100 * 100, recent(n, 4, auctions, 100)),
      bidder: person_of(n, 1, people),
      price: price(n, 5),
      channel: if(channel < 10000, 'channel-' || channel,
                  one_of(n, 7, ['Apple', 'Google', 'Facebook', 'Baidu'])),
      url: 'https://example.com/' || letters(channel, 8, 5) || '/' || letters(channel, 9, 5) || '/'
        || letters(channel, 10, 5) || '/item.htm?query=1'
        || if(channel < 9000, '&channel_id=' || channel, ''),
      dateTime: time_of(n),
      extra: letters(n, 11, 68)
    }, NULL) AS bid
  FROM (
    SELECT n, n % 50 AS turn, n // 50 AS people, n // 50 * 3 + least(n % 50, 3) - 1 AS auctions,
      if(pick(n, 6, 2) > 0, pick(n, 12, 10000), 10000 + pick(n, 7, 4)) AS channel
    FROM range($part, $events, $parts) AS events (n)
  )
) TO '$output' (FORMAT json);

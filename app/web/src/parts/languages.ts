import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { tags } from "@lezer/highlight";

const words = (text: string) => text.split(" ");

export const KEYWORDS = {
  expression: words("and or not in if then else for where within true false null"),
  sql: words(
    "CREATE STREAM VIEW AS SELECT FROM WHERE GROUP BY HAVING JOIN LEFT ON AND OR NOT IN IS NULL CASE WHEN THEN ELSE END " +
      "ISTREAM DSTREAM RSTREAM RANGE ROWS SLIDE NOW UNBOUNDED PARTITION ORDER MATCH_RECOGNIZE MEASURES PATTERN DEFINE " +
      "ONE ROW ALL PER MATCH AFTER SKIP TO PAST LAST NEXT FIRST WITHIN INTERVAL DISTINCT UNION BETWEEN LIKE SUBSET " +
      "INSERT INTO SET WITH RIGHT FULL CROSS OUTER INNER USING UNNEST TABLE DESCRIPTOR TUMBLE HOP CUMULATE SESSION " +
      "WINDOW OVER PRECEDING CURRENT FILTER QUALIFY ASC DESC FOR SYSTEM_TIME OF DURATION CAST TRUE FALSE",
  ),
  cedl: words("event composite method before after SEQ AND OR NOT TIMES where within for all in context"),
  dura: words(
    "DETECT ON DO END FOR IF THEN ACTION and or not var where within hence knowing compound event timeout succeeds initiated after",
  ),
};
export type Language = keyof typeof KEYWORDS | "yaml";

const COMMENTS = { expression: /^$/, sql: /^--.*/, cedl: /^\/\/.*/, dura: /^\/\/.*/ };

function notation(name: keyof typeof KEYWORDS) {
  const keywords = new Set(KEYWORDS[name].map((word) => word.toLowerCase()));
  return StreamLanguage.define({
    token(stream) {
      if (stream.match(COMMENTS[name])) return "comment";
      if (stream.match(/^(e"(\\.|[^"\\])*"?|e'(\\.|[^'\\])*'?|"[^"]*"?|'[^']*'?)/)) return "string";
      if (stream.match(/^\d[\w.]*/)) return "number";
      if (stream.match(/^\$\w+/)) return "atom";
      if (stream.match(/^[\p{L}_][\p{L}\d_]*/u)) return keywords.has(stream.current().toLowerCase()) ? "keyword" : null;
      stream.next();
      return null;
    },
  });
}

const colours = HighlightStyle.define([
  { tag: [tags.keyword, tags.definition(tags.propertyName)], color: "var(--code-keyword)" },
  { tag: tags.string, color: "var(--code-text)" },
  { tag: [tags.number, tags.atom], color: "var(--code-number)" },
  { tag: tags.comment, color: "var(--quiet)", fontStyle: "italic" },
]);

export const highlighting = (language: Language) => [
  language === "yaml" ? yaml() : notation(language),
  syntaxHighlighting(colours),
];

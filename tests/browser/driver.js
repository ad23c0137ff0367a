// Drives one Chromium page for tests/src/browser.rs. Each line on stdin is a JSON array of a
// command and its arguments. Each line on stdout is {"value": …} or {"error": "…"}.
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const PATIENCE_MS = 120_000;

const browser = await chromium.launch({
  executablePath: process.argv[2],
  args: ["--disable-gpu", "--disable-quic"],
  timeout: PATIENCE_MS,
});
const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
page.setDefaultTimeout(PATIENCE_MS);

const errors = [];
const requests = [];
page.on("request", (request) => requests.push(request.url()));
page.on("pageerror", (error) => errors.push(error.message));
page.on("console", (message) => {
  if (message.type() === "error") errors.push(`${message.text()} (${message.location().url})`);
});
page.on("dialog", (dialog) => {
  errors.push(`a dialog opened: ${dialog.message()}`);
  void dialog.dismiss();
});

const commands = {
  open: async (url) => void (await page.goto(url)),
  click: (selector) => page.click(selector),
  fill: (selector, text) => page.fill(selector, text),
  press: (key) => page.keyboard.press(key),
  texts: (selector) => page.locator(selector).filter({ visible: true }).allInnerTexts(),
  evaluate: (expression) => page.evaluate(expression),
  waitFor: (selector) => page.locator(selector).first().waitFor(),
  resize: (width, height) => page.setViewportSize({ width, height }),
  colorScheme: (colorScheme) => page.emulateMedia({ colorScheme }),
  screenshot: async (path) => void (await page.screenshot({ path, fullPage: true })),
  errors: () => errors,
  requests: () => requests,
};

for await (const line of createInterface({ input: process.stdin })) {
  const [command, ...values] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ value: (await commands[command](...values)) ?? null }));
  } catch (error) {
    console.log(JSON.stringify({ error: error.message }));
  }
}
await browser.close();

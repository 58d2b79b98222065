// Each path has a count of its own.

import express from "express";
import { rateLimit } from "express-rate-limit";

const headers = process.env.HEADERS === "true";
const limiter = rateLimit({
  limit: 40,
  windowMs: 4000,
  keyGenerator: (request) => request.path,
  legacyHeaders: headers,
  standardHeaders: headers && "draft-8",
});
const app = express().use(limiter, (request, response) => response.end());
app.listen(Number(process.env.PORT), "127.0.0.1").keepAliveTimeout = 0;
